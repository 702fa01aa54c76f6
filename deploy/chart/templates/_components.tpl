{{/*
Each component by name: the defaults, its own values, and these facts.
  stores: which of the secrets for PostgreSQL and NATS it gets
  offers: the ports that its Service has
  paths:  what its Ingress forwards
*/}}
{{- define "headrace.facts" -}}
intake: {grpc: 7440, http: 7480, stores: [database, nats], offers: [grpc, http], paths: [/hooks, /resume, /cancel]}
scheduler: {grpc: 7441, http: 7481, stores: [database, nats], offers: [grpc]}
retention: {grpc: 7442, http: 7482, stores: [database]}
console: {grpc: 7443, http: 7483, offers: [http], paths: [/]}
conductor: {grpc: 7444, http: 7484, offers: [http], paths: [/api], token: conductorToken}
{{- end }}

{{- define "headrace.components" -}}
{{- $all := dict }}
{{- range $name, $facts := include "headrace.facts" . | fromYaml }}
  {{- $own := index $.Values $name }}
  {{- if dig "enabled" true $own }}
    {{- $delay := ternary (int $.Values.stopDelaySeconds) 0 (hasKey $facts "offers") }}
    {{- $fixed := dict "args" (list "serve" $name) "stopDelay" $delay "busyFor" $delay }}
    {{- $_ := set $all $name (mergeOverwrite (dict) $own $facts $fixed) }}
  {{- end }}
{{- end }}
{{- range $name, $own := .Values.workers }}
  {{- $facts := dict "worker" true "grpc" 7445 "http" 7485 "token" "workerToken" }}
  {{- $fixed := dict "args" (list "worker" $own.app) "busyFor" (dig "longestStepSeconds" 300 $own) }}
  {{- $_ := set $all (print "worker-" $name) (mergeOverwrite (dict) $own $facts $fixed) }}
{{- end }}
{{- range $name, $component := $all }}
  {{- $_ := set $all $name (include "headrace.component" (list $ $name $component) | fromYaml) }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{- define "headrace.component" -}}
{{- $root := index . 0 }}
{{- $name := index . 1 }}
{{- $selector := dict "app.kubernetes.io/name" "headrace" "app.kubernetes.io/instance" $root.Release.Name "app.kubernetes.io/component" $name }}
{{- $names := dict "name" $name "fullName" (print $root.Release.Name "-" $name) "selector" $selector }}
{{- mergeOverwrite (dict "image" $root.Values.image) (deepCopy $root.Values.defaults) (index . 2) $names | toYaml }}
{{- end }}

{{- define "headrace.metadata" -}}
name: {{ .fullName | quote }}
labels: {{- toYaml .selector | nindent 2 }}
{{- end }}

{{/* The name by which the outside reaches a component's Ingress. */}}
{{- define "headrace.host" -}}
{{- $root := index . 0 }}
{{- $c := index . 1 }}
{{- eq $c.name "intake" | ternary (urlParse $root.Values.publicUrl).hostname $c.ingress.host }}
{{- end }}
