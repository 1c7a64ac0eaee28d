{{- if not .Values.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "saccade.name" . }}
  labels: {{- include "saccade.labels" . | nindent 4 }}
data: {{- include "saccade.secretData" . | trim | nindent 2 }}
{{- else if or .Values.secrets .Values.token }}
{{- fail "with existingSecret, put `secrets` and `token` in that Secret" }}
{{- end }}
