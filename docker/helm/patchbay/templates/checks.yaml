{{- /* What the schema cannot say with a remedy. All mistakes are reported together. */ -}}
{{- $v := .Values }}
{{- $faults := list }}

{{- if not (and $v.image.repository (or $v.image.tag $v.image.digest)) }}
  {{- $faults = append $faults "no image is published; build one as docs/install.md says, and set image.repository and image.tag" }}
{{- end }}

{{- $auth := $v.config.auth | default dict }}
{{- if not (or $auth.keys $auth.oidc $auth.required $auth.allow_anonymous) }}
  {{- $faults = append $faults "there is no auth; set config.auth.oidc, config.auth.keys, or config.auth.required=true for keys from `patchbay keys new`. config.auth.allow_anonymous=true admits everyone" }}
{{- end }}

{{- if gt (int $v.replicas) 1 }}
  {{- if not $v.store.secret }}
    {{- $faults = append $faults "several replicas need PostgreSQL; set store.secret to a Secret that holds its URL" }}
  {{- end }}
  {{- if not $v.cluster.secret }}
    {{- $faults = append $faults "several replicas need a shared key; set cluster.secret to a Secret that holds the output of `openssl rand -base64 32`" }}
  {{- end }}
{{- end }}
{{- if and $v.store.move (not (and $v.store.secret $v.cluster.secret)) }}
  {{- $faults = append $faults "store.move needs store.secret, and cluster.secret to seal the accounts with" }}
{{- end }}
{{- if not (or $v.persistence.enabled (and $v.store.secret $v.cluster.secret)) }}
  {{- $faults = append $faults "without a volume, keys, accounts and the trail would end with the pod; set persistence.enabled=true, or store.secret and cluster.secret" }}
{{- end }}

{{- range $key, $instead := dict "listen" "service.port" "data_dir" "persistence" "store" "store.secret" "cluster" "cluster.secret" "telemetry" "metrics.enabled" }}
  {{- if hasKey $v.config $key }}
    {{- $faults = append $faults (printf "the chart sets config.%s; use %s" $key $instead) }}
  {{- end }}
{{- end }}
{{- if dig "limits" "shutdown_grace" "" $v.config }}
  {{- $faults = append $faults "the chart sets config.limits.shutdown_grace; use shutdown.graceSeconds, which the pod's grace period follows" }}
{{- end }}

{{- range regexFindAll "\\$\\{file:/etc/patchbay-secrets/[^/}]+" (toJson $v.config) -1 | uniq }}
  {{- if not (has (base .) (include "patchbay.secrets" $ | fromJsonArray)) }}
    {{- $faults = append $faults (printf "config reads a file of the Secret %s, which is not mounted; add it to secrets" (base .)) }}
  {{- end }}
{{- end }}

{{- if and $v.ingress.enabled (not $v.ingress.host) }}
  {{- $faults = append $faults "the ingress needs a name; set ingress.host" }}
{{- end }}
{{- if $v.networkPolicy.enabled }}
  {{- if and $v.ingress.enabled (not $v.networkPolicy.ingressController) }}
    {{- $faults = append $faults "the network policy would shut the ingress controller out; name its pods or addresses in networkPolicy.ingressController" }}
  {{- end }}
  {{- if and (include "patchbay.metrics" .) (not $v.networkPolicy.monitoring) }}
    {{- $faults = append $faults "the network policy would shut Prometheus out; name its pods in networkPolicy.monitoring" }}
  {{- end }}
{{- end }}

{{- with $faults }}
  {{- fail (printf "\n- %s" (join "\n- " .)) }}
{{- end }}
