# A Batch environment whose AMI is changed by `rollcall batch replace`.
# Write the first AMI to the parameter before the first apply: see docs/batch.md.

data "aws_ssm_parameter" "ami" {
  name = "/rollcall/${var.name}/ami"
}

resource "aws_batch_compute_environment" "this" {
  name = var.name
  type = "MANAGED"

  compute_resources {
    type               = "EC2"
    instance_type      = var.instance_types
    instance_role      = var.instance_profile_arn
    min_vcpus          = 0
    max_vcpus          = 64
    subnets            = var.subnet_ids
    security_group_ids = var.security_group_ids
    tags               = var.instance_tags

    ec2_configuration {
      image_type        = "ECS_AL2023"
      image_id_override = data.aws_ssm_parameter.ami.insecure_value
    }
  }

  lifecycle {
    # A plan that would replace it fails, instead of ending its jobs.
    prevent_destroy = true
    # An apply must not enable an environment that is draining.
    ignore_changes = [state, update_policy]
  }
}

resource "aws_batch_job_queue" "this" {
  name     = var.queue_name
  state    = "ENABLED"
  priority = 1

  compute_environment_order {
    order               = 1
    compute_environment = aws_batch_compute_environment.this.arn
  }

  lifecycle {
    prevent_destroy = true
    # An apply must not take the copy out of the queue in the middle of a swap.
    ignore_changes = [compute_environment_order]
  }
}
