# Every API process reports the same totals. `max without (instance, pod)` keeps several targets from counting twice.
groups:
  - name: freshgate
    rules:
      - record: tenant_status:freshgate_requests:rate15m
        expr: sum by (tenant, status) (max without (instance, pod) (rate(freshgate_requests_total[15m])))
      - record: tenant:freshgate_requests:rate15m
        expr: sum by (tenant) (tenant_status:freshgate_requests:rate15m)
      - record: tenant:freshgate_hits:rate15m
        expr: >-
          sum by (tenant) (tenant_status:freshgate_requests:rate15m{status=~".+_hit"})
          or 0 * tenant:freshgate_requests:rate15m

      - alert: FreshgateHitRateDropped
        expr: >-
          tenant:freshgate_hits:rate15m / tenant:freshgate_requests:rate15m
          < 0.5 * (
            sum_over_time(tenant:freshgate_hits:rate15m[6h] offset 30m)
            / sum_over_time(tenant:freshgate_requests:rate15m[6h] offset 30m) > 0.1
          )
          and tenant:freshgate_requests:rate15m * 900 >= 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The hit rate of {{ $labels.tenant }} is below half of its usual level"
          description: "freshgate_misses_total gives the reasons. Look for a new prompt, model, policy or source."

      - alert: FreshgateSensitiveHitUnapproved
        expr: >-
          sum by (tenant) (max without (instance, pod) (
            increase(freshgate_sensitive_hits_total{cache="shared"}[15m])
            or increase(freshgate_sensitive_hits_total{status="semantic_hit"}[15m])
          )) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.tenant }} was served a sensitive answer from the shared cache, or by a semantic match"
          description: "Such questions should get the tenant's own approved answers, for approved wordings only."

      - record: tenant:freshgate_sensitive_hits:increase15m
        expr: sum by (tenant) (max without (instance, pod) (increase(freshgate_sensitive_hits_total[15m])))
      - alert: FreshgateSensitiveHitsAcrossTenants
        expr: >-
          count(
            tenant:freshgate_sensitive_hits:increase15m >= 5
            unless tenant:freshgate_sensitive_hits:increase15m
              <= 3 * avg_over_time(tenant:freshgate_sensitive_hits:increase15m[6h] offset 30m)
          ) >= 3
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Hits for sensitive questions have tripled in {{ $value }} tenants at once"
          description: "Look for a changed setting for all tenants, a bulk approval, or a caller who probes the cache."

      - alert: FreshgateRolledBack
        expr: max by (tenant, freshness_class) (increase(freshgate_rollbacks_total{cause="evidence"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.freshness_class }} rollout of {{ $labels.tenant }} rolled back"
          description: "`freshgate rollout status` gives the reason. It stays in shadow until it is resumed."

      - alert: FreshgateAnswerQuarantined
        expr: max by (tenant) (increase(freshgate_quarantines_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Callers' reports put an answer of {{ $labels.tenant }} in quarantine"

      - alert: FreshgateNotStoring
        expr: max(min_over_time(freshgate_outbox_answers[10m])) > 1000 or max(increase(freshgate_outbox_lost_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Fresh answers aren't being stored; check the worker and Temporal"

      - alert: FreshgateDown
        expr: up{job="freshgate"} == 0 or freshgate_redis_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} or its Redis isn't answering"
