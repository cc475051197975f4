apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "driftless.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "driftless.selectorLabels" . | nindent 6 }}
