{{/* Kubernetes adds 11 characters to a StatefulSet's name, in a label of at most 63. */}}
{{- define "saccade.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) }}
{{- $name | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "saccade.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "saccade.labels" -}}
{{ include "saccade.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "saccade.secretName" -}}
{{ .Values.existingSecret | default (include "saccade.name" .) }}
{{- end }}

{{/* A token that is made here is put among the values, so that every template sees the same. */}}
{{- define "saccade.secretData" -}}
{{- if not .Values.token }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (include "saccade.name" .) | dig "data" "SACCADE_TOKEN" "" }}
{{- $_ := set .Values "token" ($kept | b64dec | default (randAlphaNum 32)) }}
{{- end }}
{{- range $name, $value := merge (dict) (.Values.secrets | default dict) (dict "SACCADE_TOKEN" .Values.token) }}
{{ $name | quote }}: {{ $value | b64enc | quote }}
{{- end }}
{{- end }}

{{- define "saccade.config" -}}
{{- $config := deepCopy .Values.config }}
{{- $http := $config.http | default dict }}
{{- if or $http.listen $http.token $config.state_folder }}
{{- fail "config: the chart sets http.listen, http.token and state_folder; the token is the value `token`" }}
{{- end }}
{{- $_ := set $http "listen" "0.0.0.0:8470" }}
{{- $_ = set $http "token" "${SACCADE_TOKEN}" }}
{{- $_ = set $config "http" $http }}
{{- $_ = set $config "state_folder" "/var/lib/saccade/state" }}
{{- $_ = set $config "watch" true }}
{{- /* With `auto`, a pod whose GPU is broken would quietly crawl along on the CPU. */}}
{{- $_ = set $config "device" ($config.device | default (ternary "cuda" "cpu" .Values.gpu.enabled)) }}
{{- toYaml $config }}
{{- end }}
