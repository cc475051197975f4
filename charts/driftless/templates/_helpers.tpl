{{- define "driftless.fullname" -}}
{{- ternary .Release.Name (printf "%s-driftless" .Release.Name) (contains "driftless" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "driftless.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "driftless.fullname" .) }}
{{- end }}

{{- define "driftless.selectorLabels" -}}
app.kubernetes.io/name: driftless
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "driftless.labels" -}}
{{ include "driftless.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "driftless.metadata" -}}
name: {{ include "driftless.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "driftless.labels" . | nindent 2 }}
{{- end }}
