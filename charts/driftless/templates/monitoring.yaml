{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "driftless.metadata" . | nindent 2 }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "driftless.selectorLabels" . | nindent 6 }}
  endpoints:
    - { port: http, path: /metrics, interval: {{ $monitoring.interval | quote }} }
{{- end }}
{{- if $monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "driftless.metadata" . | nindent 2 }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "driftless.metadata" . | nindent 2 }}
    {{- toYaml $monitoring.dashboardLabels | nindent 4 }}
data:
  driftless.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
