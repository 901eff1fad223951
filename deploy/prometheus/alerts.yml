# Alert rules for the nodes of one ledger and their gateways, scraped as the job `deedlog`.
# With several ledgers, add the label that tells them apart to each `by`.
groups:
  - name: deedlog
    rules:
      - alert: DeedlogUnreachable
        expr: up{job="deedlog"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} is down, or is cut off and refuses the key." }
      - alert: DeedlogAlarm
        expr: deedlog_alarm == 1
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} has had a failed write or a fork, and needs a person." }
      - alert: DeedlogTakesNoWrites
        expr: max by (job) (deedlog_takes_writes) == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "No member takes appends, so every call is refused." }
      - alert: DeedlogGatewayCutOff
        expr: deedlog_ledger_up == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot reach its ledger, and refuses every call." }
      - alert: DeedlogDiskAlmostFull
        expr: deedlog_disk_free_bytes < 512 * 1024 * 1024
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "The disk of {{ $labels.instance }} is almost full. Then every call is refused." }
      - alert: DeedlogDiskFilling
        expr: deriv(deedlog_disk_used_bytes[1d]) * 14 * 86400 > deedlog_disk_free_bytes
        for: 6h
        labels: { severity: warning }
        annotations: { summary: "The ledger will fill the disk of {{ $labels.instance }} within two weeks." }
      - alert: DeedlogCallWaitsForApproval
        expr: max by (job) (deedlog_oldest_held_call_seconds) > 300
        labels: { severity: warning }
        annotations: { summary: "A held call has waited over five minutes for a person." }
      - alert: DeedlogRuleDeniesOften
        expr: max by (job, rule) (increase(deedlog_rule_denials_total[10m])) > 20
        labels: { severity: warning }
        annotations: { summary: "The rule {{ $labels.rule }} has denied over 20 calls in ten minutes." }
      - alert: DeedlogErasureOwed
        expr: deedlog_erasures_owed > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Erased content is still on a disk. `deedlog status` says where." }
      - alert: DeedlogNotStamped
        expr: deedlog_timestamp_authority_up == 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.authority }} gives no time stamps, so the gap that auditors see grows." }
      - alert: DeedlogServerDown
        expr: deedlog_upstream_up == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The server {{ $labels.server }} is down. `deedlog doctor` says why." }
      - alert: DeedlogWebhookDown
        expr: deedlog_webhook_up == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The alerts of the webhook {{ $labels.webhook }} reach nobody." }
      - alert: DeedlogConfigRefused
        expr: deedlog_config_refused == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The config of {{ $labels.instance }} has an error, and the next start would fail." }
      - alert: DeedlogLagGrows
        expr: |
          deriv(deedlog_projection_lag_entries[10m]) > 1
          or deriv(deedlog_witness_lag_entries[10m]) > 1
          or deriv(deedlog_relay_lag_entries[10m]) > 1
          or deriv(deedlog_follower_lag_entries[10m]) > 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "A view, a witness, the broker or a follower of {{ $labels.instance }} falls ever further behind." }
