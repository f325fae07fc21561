# What the stories with hosts share with the probes.

locals {
  ec2 = local.has_ec2 ? 1 : 0
}

data "aws_ssm_parameter" "linux" {
  count = local.ec2

  name = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"
}

data "aws_ssm_parameter" "ecs" {
  count = local.ec2

  name = "/aws/service/ecs/optimized-ami/amazon-linux-2023/recommended/image_id"
}

resource "aws_iam_instance_profile" "host" {
  count = local.ec2

  name = "${local.name}-host"
  role = aws_iam_role.service["host"].name

  depends_on = [aws_iam_role_policy_attachment.service]
}

# Without one of its own, a job would write to the account's /aws/batch/job.
resource "aws_cloudwatch_log_group" "jobs" {
  count = local.ec2

  name = "/ecs/${local.name}-jobs"
}

resource "aws_batch_job_definition" "this" {
  count = local.ec2

  name = local.name
  type = "container"
  container_properties = jsonencode({
    image                = var.image
    command              = ["true"]
    resourceRequirements = [{ type = "VCPU", value = "1" }, { type = "MEMORY", value = "512" }]
    logConfiguration     = { logDriver = "awslogs", options = { awslogs-group = aws_cloudwatch_log_group.jobs[0].name } }
  })
}
