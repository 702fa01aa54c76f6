{{/* A pod's template. Takes the root and a component; one with no ports is a job. */}}
{{- define "headrace.pod" -}}
{{- $root := index . 0 }}
{{- $c := index . 1 }}
{{- $tls := and $c.http $root.Values.tlsSecretName -}}
metadata:
  labels: {{- merge (dict) $c.selector $c.podLabels | toYaml | nindent 4 }}
  {{- with $c.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  # Their variables would begin with HEADRACE_, as settings do.
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    {{- range $key, $value := $c.podSecurityContext }}
    {{ $key }}: {{ toJson $value }}
    {{- end }}
  {{- range $key := list "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with index $c $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- if $c.http }}
  # Its stop delay or its longest step, and then time to store the last reports and close its ports.
  terminationGracePeriodSeconds: {{ add $c.busyFor 35 }}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector: {matchLabels: {{ toJson $c.selector }}}
    {{- end }}
  {{- else }}
  restartPolicy: Never
  {{- end }}
  containers:
    - name: headrace
      image: {{ $c.image | quote }}
      args: {{ toJson $c.args }}
      env: {{- include "headrace.env" . | trim | nindent 8 }}
      {{- with $c.envFrom }}
      envFrom: {{ toJson . }}
      {{- end }}
      resources: {{ toJson $c.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      {{- if $c.http }}
      ports:
        - {name: grpc, containerPort: {{ $c.grpc }}}
        - {name: http, containerPort: {{ $c.http }}}
      {{- $scheme := and $tls (not $c.worker) | empty | ternary "HTTP" "HTTPS" }}
      startupProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 90
      readinessProbe:
        httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 3
        timeoutSeconds: 3
      # Not /readyz: a restart would not bring the database back.
      livenessProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 10
        timeoutSeconds: 10
        failureThreshold: 6
      {{- end }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $tls }}
        - {name: tls, mountPath: /etc/headrace/tls, readOnly: true}
        {{- end }}
        {{- range $c.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- if $tls }}
    - name: tls
      secret:
        secretName: {{ quote $tls }}
        {{- if $c.worker }}
        items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
    {{- end }}
    {{- range $c.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
