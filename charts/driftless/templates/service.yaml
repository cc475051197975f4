apiVersion: v1
kind: Service
metadata:
  {{- include "driftless.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "driftless.selectorLabels" . | nindent 4 }}
  ports:
    - { name: http, port: 9464, targetPort: http }
