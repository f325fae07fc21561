# A group whose hosts have both agents and no rollcalld, and what else the probes work on.

resource "aws_iam_role_policy" "agent" {
  count = local.ec2

  name = "agent"
  role = aws_iam_role.service["host"].name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect = "Allow"
      Action = ["s3:GetObject", "s3:GetObjectVersion"]
      Resource = [
        "${aws_s3_bucket.this.arn}/probes/*",
        "arn:${data.aws_partition.this.partition}:s3:::aws-codedeploy-${data.aws_region.this.region}/*",
      ]
    }]
  })
}

resource "aws_ecs_cluster" "probes" {
  count = local.ec2

  name = var.probes.name
}

resource "aws_launch_template" "probes" {
  count = local.ec2

  name                   = var.probes.name
  image_id               = data.aws_ssm_parameter.ecs[0].insecure_value
  instance_type          = var.probes.instance_type
  vpc_security_group_ids = aws_security_group.this[*].id

  # The example's user-data installs the CodeDeploy agent, after a script of ours.
  user_data = base64encode(templatefile("${path.module}/../../../../packaging/terraform/examples/codedeploy-fleet/user-data.mime.tftpl", {
    rollcall = "#!/bin/bash\necho ECS_CLUSTER=${aws_ecs_cluster.probes[0].name} >>/etc/ecs/ecs.config\n"
    region   = data.aws_region.this.region
  }))

  iam_instance_profile {
    arn = aws_iam_instance_profile.host[0].arn
  }

  metadata_options {
    http_tokens            = "required"
    instance_metadata_tags = "enabled" # a tag tells an install to fail
  }
}

resource "aws_autoscaling_group" "probes" {
  count = local.ec2

  name                             = var.probes.name
  min_size                         = var.probes.hosts
  max_size                         = var.probes.hosts + 1
  vpc_zone_identifier              = aws_subnet.this[*].id
  suspended_processes              = ["AZRebalance"]
  ignore_failed_scaling_activities = true # the first fail until the role has spread

  launch_template {
    id      = aws_launch_template.probes[0].id
    version = aws_launch_template.probes[0].latest_version
  }

  tag {
    key                 = "rollcall"
    value               = var.probes.name
    propagate_at_launch = true
  }

  depends_on = [aws_iam_role_policy.agent]
}

resource "aws_codedeploy_app" "probes" {
  count = local.ec2

  name = var.probes.name
}

resource "aws_codedeploy_deployment_group" "probes" {
  for_each = try(var.probes.groups, {})

  app_name                    = aws_codedeploy_app.probes[0].name
  deployment_group_name       = each.key
  service_role_arn            = aws_iam_role.service["codedeploy"].arn
  outdated_instances_strategy = "IGNORE" # only a probe may deploy

  ec2_tag_filter {
    type  = "KEY_AND_VALUE"
    key   = each.key
    value = "yes"
  }

  auto_rollback_configuration {
    enabled = each.value.rolls_back
    events  = each.value.rolls_back ? ["DEPLOYMENT_FAILURE"] : []
  }

  depends_on = [aws_iam_role_policy_attachment.service]
}

resource "aws_ecs_task_definition" "probes" {
  count = local.ec2

  family                = var.probes.name
  container_definitions = jsonencode([{ name = "idle", image = var.image, essential = true, memory = 64 }])
}

resource "aws_ecs_service" "probes" {
  count = local.ec2

  name            = var.probes.name
  cluster         = aws_ecs_cluster.probes[0].name
  task_definition = aws_ecs_task_definition.probes[0].arn
  launch_type     = "EC2"
  desired_count   = 0
}

# No job is sent to these, so they launch nothing.
resource "aws_batch_compute_environment" "probes" {
  for_each = local.has_ec2 ? { x86 = "m5.large", arm = "m6g.large" } : {}

  name = "${var.probes.name}-${each.key}"
  type = "MANAGED"

  compute_resources {
    type               = "EC2"
    instance_type      = [each.value]
    instance_role      = aws_iam_instance_profile.host[0].arn
    max_vcpus          = 2
    min_vcpus          = 0
    subnets            = aws_subnet.this[*].id
    security_group_ids = aws_security_group.this[*].id

    ec2_configuration {
      image_type = "ECS_AL2023"
    }
  }
}

resource "aws_batch_job_queue" "probes" {
  count = local.ec2

  name     = var.probes.name
  state    = "ENABLED"
  priority = 1

  compute_environment_order {
    order               = 1
    compute_environment = aws_batch_compute_environment.probes["x86"].arn
  }
}
