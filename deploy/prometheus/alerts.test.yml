# For `promtool test rules`.
rule_files: [alerts.yml]
tests:
  - input_series:
      - { series: 'deedlog_takes_writes{job="deedlog", instance="a"}', values: "1x4 0x10" }
      - { series: 'deedlog_takes_writes{job="deedlog", instance="b"}', values: "0x15" }
      - { series: 'deedlog_oldest_held_call_seconds{job="deedlog", instance="a"}', values: "0+60x15" }
      - { series: 'deedlog_rule_denials_total{job="deedlog", instance="a", rule="no-force-push"}', values: "900x4 900+5x10" }
    alert_rule_test:
      - { eval_time: 4m, alertname: DeedlogTakesNoWrites }
      - { eval_time: 4m, alertname: DeedlogCallWaitsForApproval }
      - { eval_time: 4m, alertname: DeedlogRuleDeniesOften }
      - eval_time: 12m
        alertname: DeedlogTakesNoWrites
        exp_alerts:
          - exp_labels: { job: deedlog, severity: critical }
            exp_annotations: { summary: "No member takes appends, so every call is refused." }
      - eval_time: 12m
        alertname: DeedlogCallWaitsForApproval
        exp_alerts:
          - exp_labels: { job: deedlog, severity: warning }
            exp_annotations: { summary: "A held call has waited over five minutes for a person." }
      - eval_time: 12m
        alertname: DeedlogRuleDeniesOften
        exp_alerts:
          - exp_labels: { job: deedlog, rule: no-force-push, severity: warning }
            exp_annotations: { summary: "The rule no-force-push has denied over 20 calls in ten minutes." }
  - input_series:
      - { series: 'deedlog_disk_used_bytes{instance="a"}', values: "0+1e6x400" }
      - { series: 'deedlog_disk_used_bytes{instance="b"}', values: "0+1e4x400" }
      - { series: 'deedlog_disk_free_bytes{instance="a"}', values: "1e10x400" }
      - { series: 'deedlog_disk_free_bytes{instance="b"}', values: "1e10x400" }
    alert_rule_test:
      - eval_time: 390m
        alertname: DeedlogDiskFilling
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: "The ledger will fill the disk of a within two weeks." }
