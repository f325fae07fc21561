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
      - series: rollcall_drain_blocker{service="api",fleet="web",instance="i-bad"}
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
              summary: "i-bad is about to go with tasks still on it."
