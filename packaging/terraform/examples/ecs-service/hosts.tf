resource "aws_ecs_cluster" "this" {
  name = var.cluster
}

module "fleet" {
  source = "../../fleet"

  table         = var.table
  package       = var.package
  role_name     = module.base.host_role.name
  scaling_group = local.hosts
  cluster       = aws_ecs_cluster.this.name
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
    cluster  = aws_ecs_cluster.this.name
  }))

  iam_instance_profile {
    arn = module.base.host_role.profile_arn
  }
  metadata_options {
    http_tokens = "required"
  }
}

# The group stays, and rollcall replaces its hosts. So it has no instance_refresh,
# and no desired_capacity for an apply to reset.
resource "aws_autoscaling_group" "this" {
  name                = local.hosts
  min_size            = var.size
  max_size            = 2 * var.size # room for a new host beside each old one
  vpc_zone_identifier = var.subnet_ids

  # In a new account, first launches fail until roles have spread. Auto Scaling
  # tries again by itself, and the gate judges the result.
  ignore_failed_scaling_activities = true

  launch_template {
    id      = aws_launch_template.this.id
    version = aws_launch_template.this.latest_version
  }
  initial_lifecycle_hook {
    name                 = module.fleet.hook.name
    lifecycle_transition = module.fleet.hook.lifecycle_transition
    heartbeat_timeout    = module.fleet.hook.heartbeat_timeout
    default_result       = module.fleet.hook.default_result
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
    # Otherwise, adding or changing a hook destroys the group, and every host with it.
    ignore_changes = [initial_lifecycle_hook]
  }
}

# On the first apply, the service waits until its hosts have joined the cluster.
resource "rollcall_fleet_gate" "this" {
  scaling_group = aws_autoscaling_group.this.name
}
