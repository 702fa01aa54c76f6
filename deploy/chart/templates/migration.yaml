{{- if .Values.migration.enabled }}
{{- $own := mergeOverwrite (dict "args" (list "migrate") "stores" (list "database")) .Values.migration }}
{{- $c := include "headrace.component" (list . "migrate" $own) | fromYaml }}
apiVersion: batch/v1
kind: Job
metadata: {{- include "headrace.metadata" $c | nindent 2 }}
  annotations:
    # If it fails, no Deployment changes, and its pods stay for their logs.
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ int $c.deadlineSeconds }}
  template: {{- include "headrace.pod" (list . $c) | nindent 4 }}
{{- end }}
