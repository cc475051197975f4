{{- range $namespace := keys .Values.namespaces | concat (list .Release.Namespace) | uniq | sortAlpha }}
{{- $isOwn := eq $namespace $.Release.Namespace }}
{{- /* Releases of one name in two namespaces may watch the same third. */}}
{{- $name := ternary (include "driftless.fullname" $) (printf "%s:%s" $.Release.Namespace (include "driftless.fullname" $)) $isOwn }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name | quote }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "driftless.labels" $ | nindent 4 }}
rules:
  - apiGroups: [driftless.dev]
    resources: [environments]
    verbs: [get, list, watch, patch]
  - apiGroups: [driftless.dev]
    resources: [environments/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- if $isOwn }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name | quote }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "driftless.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "driftless.serviceAccountName" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
