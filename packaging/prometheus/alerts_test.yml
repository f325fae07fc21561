# Each alert is silent at first, then fires for i-bad, and not for i-good.
rule_files:
  - alerts.yml

tests:
  - name: RollcallDown
    interval: 1m
    input_series:
      - series: up{job="rollcall",fleet="web",instance="i-bad"}
        values: 0x40
      - series: up{job="rollcall",fleet="web",instance="i-good"}
        values: 0x5 1x35
    alert_rule_test:
      - {alertname: RollcallDown, eval_time: 9m, exp_alerts: []}
      - alertname: RollcallDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, fleet: web, instance: i-bad, job: rollcall}
            exp_annotations:
              summary: "rollcalld on i-bad does not answer."

  - name: RollcallNodeFailed
    interval: 1m
    input_series:
      - series: rollcall_node_state{state="failed",fleet="web",instance="i-bad"}
        values: 1x40
      - series: rollcall_node_state{state="ready",fleet="web",instance="i-good"}
        values: 1x40
    alert_rule_test:
      - {alertname: RollcallNodeFailed, eval_time: 1m, exp_alerts: []}
      - alertname: RollcallNodeFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, fleet: web, instance: i-bad, state: failed}
            exp_annotations:
              summary: "i-bad is failed, and will get no more deployments."

  - name: RollcallNodeNotReady
    interval: 1m
    input_series:
      - series: rollcall_node_state{state="waiting",fleet="web",instance="i-bad"}
        values: 1x40
      - series: rollcall_node_state{state="out_of_service",fleet="web",instance="i-good"}
        values: 1x40
    alert_rule_test:
      - {alertname: RollcallNodeNotReady, eval_time: 19m, exp_alerts: []}
      - alertname: RollcallNodeNotReady
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, fleet: web, instance: i-bad}
            exp_annotations:
              summary: "i-bad has not been ready for 20 minutes."

  - name: RollcallNodeNotReady, through an install and a ready check
    interval: 1m
    input_series:
      - series: rollcall_node_state{state="deploying",fleet="web",instance="i-bad"}
        values: 1x9 0x30
      - series: rollcall_node_state{state="checking",fleet="web",instance="i-bad"}
        values: 0x9 1x30
    alert_rule_test:
      - alertname: RollcallNodeNotReady
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, fleet: web, instance: i-bad}
            exp_annotations:
              summary: "i-bad has not been ready for 20 minutes."

  - name: RollcallHeartbeatStale
    interval: 1m
    input_series:
      - series: rollcall_last_heartbeat_timestamp_seconds{fleet="web",instance="i-bad"}
        values: 1x40
      - series: rollcall_last_heartbeat_timestamp_seconds{fleet="web",instance="i-good"}
        values: 1+60x40
    alert_rule_test:
      - {alertname: RollcallHeartbeatStale, eval_time: 4m, exp_alerts: []}
      - alertname: RollcallHeartbeatStale
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, fleet: web, instance: i-bad}
            exp_annotations:
              summary: "i-bad cannot write to the table."

  - name: RollcallAccessDenied
    interval: 1m
    input_series:
      - series: rollcall_aws_calls_total{operation="dynamodb:Query",outcome="denied",fleet="web",instance="i-bad"}
        values: _x20 1x20
      - series: rollcall_aws_calls_total{operation="dynamodb:Query",outcome="denied",fleet="web",instance="i-good"}
        values: 1x40
    alert_rule_test:
      - {alertname: RollcallAccessDenied, eval_time: 19m, exp_alerts: []}
      - alertname: RollcallAccessDenied
        eval_time: 24m
        exp_alerts:
          - exp_labels: {severity: warning, fleet: web, instance: i-bad, operation: "dynamodb:Query", outcome: denied}
            exp_annotations:
              summary: "i-bad was denied dynamodb:Query."

  - name: RollcallAWSFailing
    interval: 1m
    input_series:
      - series: rollcall_aws_calls_total{outcome="throttled",fleet="web",instance="i-bad"}
        values: 0+5x40
      - series: rollcall_aws_calls_total{outcome="refused",fleet="web",instance="i-good"}
        values: 0+5x40
    alert_rule_test:
      - {alertname: RollcallAWSFailing, eval_time: 9m, exp_alerts: []}
      - alertname: RollcallAWSFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, fleet: web, instance: i-bad}
            exp_annotations:
              summary: "Most of the calls from i-bad to AWS are throttled or unanswered."

  - name: RollcallRedundantDeployment
    interval: 1m
    input_series:
      - series: rollcall_redundant_deployments_total{fleet="web",instance="i-bad"}
        values: 0x5 1x35
      - series: rollcall_redundant_deployments_total{fleet="web",instance="i-good"}
        values: 1x40
    alert_rule_test:
      - {alertname: RollcallRedundantDeployment, eval_time: 4m, exp_alerts: []}
      - alertname: RollcallRedundantDeployment
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: info, fleet: web, instance: i-bad}
            exp_annotations:
              summary: "i-bad found a redundant deployment."

  - name: RollcallDrainStuck
    interval: 1m
    input_series:
      - series: rollcall_drain_blocker{name="t1",service="api",cause="no_room",fleet="web",instance="i-bad"}
        values: 1x40
      - series: rollcall_drain_blocker{name="t1",service="api",cause="stopping",fleet="web",instance="i-good"}
        values: 1x40
    alert_rule_test:
      - {alertname: RollcallDrainStuck, eval_time: 4m, exp_alerts: []}
      - alertname: RollcallDrainStuck
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, fleet: web, instance: i-bad, service: api, cause: no_room}
            exp_annotations:
              summary: "The drain of i-bad is held by no_room."

  - name: RollcallDrainDeadlineNear
    interval: 1m
    input_series:
      - series: rollcall_drain_deadline_timestamp_seconds{fleet="web",instance="i-bad"}
        values: 1800x40
      - series: rollcall_drain_deadline_timestamp_seconds{fleet="web",instance="i-good"}
        values: 0x40
      - series: rollcall_drain_blocker{cause="standalone",fleet="web",instance="i-bad"}
        values: 1x40
      - series: rollcall_drain_blocker{service="api",fleet="web",instance="i-good"}
        values: 1x40
    alert_rule_test:
      - {alertname: RollcallDrainDeadlineNear, eval_time: 24m, exp_alerts: []}
      - alertname: RollcallDrainDeadlineNear
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, fleet: web, instance: i-bad}
            exp_annotations:
              summary: "i-bad is about to go with tasks or its handler still running."

  # Each host is last scraped at 1m45s, and is gone at its deadline.
  - name: RollcallDrainCutOff
    interval: 15s
    input_series:
      - series: rollcall_drain_deadline_timestamp_seconds{fleet="web",instance="i-task"}
        values: 120x7 stale
      - series: rollcall_drain_active{notice="spot",fleet="web",instance="i-task"}
        values: 1x7 stale
      - series: rollcall_drain_blocker{name="t1",cause="standalone",fleet="web",instance="i-task"}
        values: 1x7 stale
      - series: rollcall_drain_deadline_timestamp_seconds{fleet="web",instance="i-handler"}
        values: 120x7 stale
      - series: rollcall_drain_active{notice="termination",fleet="web",instance="i-handler"}
        values: 1x7 stale
      - series: rollcall_drain_blocker{name="/opt/stop",cause="handler",fleet="web",instance="i-handler"}
        values: 1x7 stale
      - series: rollcall_drain_deadline_timestamp_seconds{fleet="web",instance="i-good"}
        values: 120x7 stale
      - series: rollcall_drain_active{notice="spot",fleet="web",instance="i-good"}
        values: 1x7 stale
      - series: rollcall_drain_blocker{name="t2",cause="standalone",fleet="web",instance="i-good"}
        values: 1x6 stale
      - series: rollcall_drain_deadline_timestamp_seconds{fleet="web",instance="i-stays"}
        values: 120x40
      - series: rollcall_drain_active{notice="rebalance",fleet="web",instance="i-stays"}
        values: 1x40
      - series: rollcall_drain_blocker{name="t3",cause="standalone",fleet="web",instance="i-stays"}
        values: 1x40
    alert_rule_test:
      - {alertname: RollcallDrainCutOff, eval_time: 1m, exp_alerts: []}
      - alertname: RollcallDrainCutOff
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, fleet: web, instance: i-task, cause: standalone}
            exp_annotations:
              summary: "The deadline of i-task came with work still running: standalone."
          - exp_labels: {severity: critical, fleet: web, instance: i-handler, cause: handler}
            exp_annotations:
              summary: "The deadline of i-handler came with work still running: handler."
      - {alertname: RollcallDrainCutOff, eval_time: 20m, exp_alerts: []}

  # One scrape shows the failure, and then the host is gone.
  - name: RollcallHandlerFailed
    interval: 15s
    input_series:
      - series: rollcall_drain_handler_runs_total{outcome="failed",fleet="web",instance="i-bad"}
        values: 0x7 1 stale
      - series: rollcall_drain_handler_runs_total{outcome="succeeded",fleet="web",instance="i-good"}
        values: 0x7 1 stale
    alert_rule_test:
      - {alertname: RollcallHandlerFailed, eval_time: 1m, exp_alerts: []}
      - alertname: RollcallHandlerFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, fleet: web, instance: i-bad, outcome: failed}
            exp_annotations:
              summary: "The drain handler on i-bad did not finish its work: failed."

  - name: RollcallUndoStuck
    interval: 1m
    input_series:
      - series: rollcall_drain_undo_stuck{fleet="web",instance="i-bad"}
        values: 1x40
      - series: rollcall_drain_undo_stuck{fleet="web",instance="i-good"}
        values: 1 1 0x38
    alert_rule_test:
      - alertname: RollcallUndoStuck
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, fleet: web, instance: i-bad}
            exp_annotations:
              summary: "i-bad has no notice left, and cannot return to service."

  # The good host gets its handler with its revision.
  - name: RollcallCannotDrain
    interval: 1m
    input_series:
      - series: rollcall_drain_problem{part="hook",fleet="web",instance="i-bad"}
        values: 1x40
      - series: rollcall_drain_problem{part="handler",fleet="web",instance="i-good"}
        values: 1x10 0x30
    alert_rule_test:
      - {alertname: RollcallCannotDrain, eval_time: 9m, exp_alerts: []}
      - alertname: RollcallCannotDrain
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, fleet: web, instance: i-bad, part: hook}
            exp_annotations:
              summary: "A drain of i-bad would fail at the hook."
