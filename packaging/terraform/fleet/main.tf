locals {
  metrics_port  = 19470
  drain_minutes = coalesce(var.drain.timeout_minutes, 30)

  further   = var.codedeploy == null ? [] : var.codedeploy.then
  turn_tags = { for fleet in distinct(local.further) : fleet => { key = "rollcall:${fleet}", value = "due" } }

  # Only what was asked for is written, so that the daemon's defaults stay its own.
  drain_settings = { for key, value in {
    handler          = var.drain.handler
    timeout          = var.drain.timeout_minutes == null ? null : "${var.drain.timeout_minutes}m"
    standalone       = var.drain.stop_standalone ? "stop" : null
    on_maintenance   = var.drain.on_maintenance == null ? null : tostring(var.drain.on_maintenance)
    on_rebalance     = var.drain.on_rebalance == null ? null : tostring(var.drain.on_rebalance)
    maintenance_lead = var.drain.maintenance_lead
  } : key => value if value != null }
  ready_settings = var.ready == null ? null : { for key, value in {
    check   = var.ready.check
    timeout = var.ready.timeout_minutes == null ? null : "${var.ready.timeout_minutes}m"
  } : key => value if value != null }

  settings = { for key, value in {
    table      = var.table
    listen     = var.metrics == null ? null : "0.0.0.0:${local.metrics_port}"
    codedeploy = var.codedeploy == null ? null : { for k, v in var.codedeploy : k => try(tostring(v), v) if v != null && try(length(v) > 0, true) }
    drain      = length(local.drain_settings) == 0 ? null : local.drain_settings
    ready      = local.ready_settings
    launch     = var.launch_hook.name == null ? null : { hook = var.launch_hook.name }
  } : key => value if value != null }

  # jsonencode writes one line. This is for the person who opens the file on a host.
  settings_lines = [for key, value in local.settings : format("  %q: %s", key, try(
    format("{\n%s\n  }", join(",\n", [for k in keys(value) : format("    %q: %s", k, try(
      format("[\n      %s\n    ]", join(",\n      ", [for entry in value[k] : jsonencode(entry)])),
      jsonencode(value[k]),
    ))])),
    jsonencode(value),
  ))]

  # In base64, no name or command can be read as shell.
  user_data = templatefile("${path.module}/user-data.sh.tftpl", {
    package_url_b64    = base64encode(var.package.url)
    package_sha256_b64 = base64encode(var.package.sha256)
    settings_b64       = base64encode(format("{\n%s\n}\n", join(",\n", local.settings_lines)))
  })
}

resource "aws_vpc_security_group_ingress_rule" "metrics" {
  count = var.metrics == null ? 0 : 1

  description                  = "rollcalld metrics"
  security_group_id            = var.metrics.host_security_group_id
  referenced_security_group_id = var.metrics.prometheus_security_group_id
  ip_protocol                  = "tcp"
  from_port                    = local.metrics_port
  to_port                      = local.metrics_port
}
