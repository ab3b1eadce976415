# A node's own alerts, with their default thresholds, as Prometheus rules.
groups:
  - name: seawall
    rules:
      - record: seawall:reads:rate1m
        expr: >
          rate(seawall_memory_hits_total[1m]) + rate(seawall_misses_total[1m])
          + rate(seawall_filter_answers_total[1m]) + rate(seawall_invalid_keys_total[1m])

      - alert: SeawallHitRatio
        expr: >
          (rate(seawall_memory_hits_total[1m]) + rate(seawall_redis_hits_total[1m])
          + rate(seawall_filter_answers_total[1m])) / (seawall:reads:rate1m >= 100 / 60) < 0.8
        for: 1m
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Cache {{ $labels.cache }} answers only {{ $value | humanizePercentage }} of its reads without the origin."

      - alert: SeawallLatency
        expr: >
          histogram_quantile(0.99, rate(seawall_redis_read_seconds_bucket[1m])
          + rate(seawall_origin_read_seconds_bucket[1m])) > 0.5
          and increase(seawall_misses_total[1m]) >= 20
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: "One miss in a hundred of cache {{ $labels.cache }} takes {{ $value | humanizeDuration }} or more."

      - alert: SeawallAuditMismatch
        expr: increase(seawall_audit_mismatches_total[1m]) > 0
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Cache {{ $labels.cache }} has served a value that its origin no longer has."

      - alert: SeawallOriginRate
        expr: rate(seawall_queries_total[1m]) > 1000
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Origin {{ $labels.origin }} gets {{ $value | humanize }} queries a second from one node."

      - alert: SeawallBreakerOpen
        expr: seawall_breaker_open == 1
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Origin {{ $labels.origin }} is failing, and its breaker is open."

      - alert: SeawallRedisDown
        expr: seawall_redis_up == 0
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Redis at {{ $labels.shard }} does not answer."

      - alert: SeawallRedisMemory
        expr: seawall_redis_memory_used_bytes / (seawall_redis_memory_limit_bytes > 0) > 0.8
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Redis at {{ $labels.shard }} uses {{ $value | humanizePercentage }} of its memory."

      - alert: SeawallRedisLatency
        expr: histogram_quantile(0.5, rate(seawall_redis_ping_seconds_bucket[1m])) > 0.05
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Redis at {{ $labels.shard }} takes {{ $value | humanizeDuration }} to answer."

      - alert: SeawallBandwidth
        expr: >
          rate(seawall_redis_input_bytes_total[1m]) > 100 * 2 ^ 20
          or rate(seawall_redis_output_bytes_total[1m]) > 100 * 2 ^ 20
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Redis at {{ $labels.shard }} moves {{ $value | humanize1024 }}B a second."

      - alert: SeawallFragmentation
        expr: >
          seawall_redis_memory_resident_bytes / seawall_redis_memory_used_bytes > 1.5
          and seawall_redis_memory_resident_bytes - seawall_redis_memory_used_bytes >= 64 * 2 ^ 20
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Redis at {{ $labels.shard }} occupies {{ $value | humanize }} times the memory that it uses."
