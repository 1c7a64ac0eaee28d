# Headless: each pod knows only its own cameras, so clients go to a pod by its name.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "saccade.name" . }}
  labels: {{- include "saccade.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "saccade.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8470, targetPort: http}
