# A CodeDeploy fleet that is replaced whole when its launch template changes. The
# order is: new group, deployment group, gate, any new revision, and only then
# the old group's end.

provider "aws" {
  region = var.region
}

provider "rollcall" {
  region = var.region
  table  = var.table
}

locals {
  application = var.application
  group       = "web"
  name        = "${local.application}-${local.group}"

  # Ten minutes cover a boot and the roll call. Hosts usually install together, but
  # the gate must also outlast a catch-up that has to go one at a time.
  gate_minutes = 10 + var.size * var.install_minutes
}

module "fleet" {
  source = "../../fleet"

  table         = var.table
  package       = var.package
  role_name     = module.base.host_role.name
  scaling_group = "${local.name}-v*"
  codedeploy    = { application = local.application, group = local.group }
  metrics = var.prometheus_security_group_id == null ? null : {
    host_security_group_id       = module.base.security_groups.hosts
    prometheus_security_group_id = var.prometheus_security_group_id
  }
}

resource "aws_launch_template" "this" {
  name_prefix            = "${local.name}-"
  image_id               = var.ami_id
  instance_type          = var.instance_type
  vpc_security_group_ids = [module.base.security_groups.hosts]
  user_data = base64encode(templatefile("${path.module}/user-data.mime.tftpl", {
    rollcall = module.fleet.user_data
    region   = var.region
  }))

  iam_instance_profile {
    arn = module.base.host_role.profile_arn
  }
  metadata_options {
    http_tokens = "required"
  }
}

resource "aws_autoscaling_group" "this" {
  name_prefix               = "${local.name}-v${aws_launch_template.this.latest_version}-"
  min_size                  = var.size
  max_size                  = 2 * var.size
  vpc_zone_identifier       = var.subnet_ids
  target_group_arns         = [aws_lb_target_group.this.arn]
  health_check_type         = var.health_check_type
  health_check_grace_period = 900 # it matters only for a host that had to enter service without its code

  # The gate waits instead, and can say why a host is not ready. Terraform's own wait, like
  # min_elb_capacity, would hold up the deployment group that held hosts get their code from.
  wait_for_capacity_timeout = "0"

  launch_template {
    id      = aws_launch_template.this.id
    version = aws_launch_template.this.latest_version
  }
  # A new host stays out of service until it is ready, and is replaced if it fails.
  initial_lifecycle_hook {
    name                 = module.fleet.launch_hook.name
    lifecycle_transition = module.fleet.launch_hook.lifecycle_transition
    heartbeat_timeout    = module.fleet.launch_hook.heartbeat_timeout
    default_result       = module.fleet.launch_hook.default_result
  }
  tag {
    key                 = "rollcall"
    value               = local.name
    propagate_at_launch = true
  }
  timeouts {
    delete = module.fleet.delete_timeout
  }
  lifecycle {
    create_before_destroy = true
    # Otherwise, adding or changing a hook replaces the group. The next group gets the change.
    ignore_changes = [initial_lifecycle_hook]
  }
  depends_on = [aws_iam_role_policy.agent]
}

resource "aws_codedeploy_app" "this" {
  name = local.application
}

resource "aws_codedeploy_deployment_group" "this" {
  app_name               = aws_codedeploy_app.this.name
  deployment_group_name  = local.group
  service_role_arn       = module.base.codedeploy_role_arn
  deployment_config_name = "CodeDeployDefault.OneAtATime"
  autoscaling_groups     = [aws_autoscaling_group.this.name]

  # The tag selects a new group's hosts before it is attached and while the hook
  # holds them, and keeps the old group selected for as long as it serves.
  ec2_tag_filter {
    type  = "KEY_AND_VALUE"
    key   = "rollcall"
    value = local.name
  }

  # So an install succeeds, and the gate passes, only once the host takes traffic.
  deployment_style {
    deployment_type   = "IN_PLACE"
    deployment_option = "WITH_TRAFFIC_CONTROL"
  }
  load_balancer_info {
    target_group_info {
      name = aws_lb_target_group.this.name
    }
  }
  depends_on = [aws_lb_listener.this]
}

resource "rollcall_fleet_gate" "this" {
  scaling_group = aws_autoscaling_group.this.name
  timeout       = "${local.gate_minutes}m"
  depends_on    = [aws_codedeploy_deployment_group.this]
}

resource "rollcall_codedeploy_release" "this" {
  count = var.revision == null ? 0 : 1

  application = aws_codedeploy_app.this.name
  group       = aws_codedeploy_deployment_group.this.deployment_group_name
  revision    = "s3://${var.revision_bucket}/${local.application}/${var.revision}"

  # On the first apply, the gate waits until each host's CodeDeploy agent runs.
  depends_on = [rollcall_fleet_gate.this]
}
