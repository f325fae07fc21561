# A Batch environment that is replaced while its queue goes on working. The order is:
# new environment, handover, queue, and only then the old environment's end.
#
# Tags on the environment itself, default_tags among them, change in place and need
# no rollout. Only the instances' tags do.

locals {
  # Batch could change some of these in place, but would end long jobs to do so.
  # A new name makes Terraform create a new environment instead.
  instances = [var.ami_id, var.instance_types, var.instance_tags, var.instance_profile_arn, var.subnet_ids, var.security_group_ids]
}

resource "aws_batch_compute_environment" "this" {
  name_prefix = "${var.name}-${substr(sha1(jsonencode(local.instances)), 0, 8)}-"
  type        = "MANAGED"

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
      image_id_override = var.ami_id
    }
  }

  lifecycle {
    create_before_destroy = true
  }
}

resource "rollcall_batch_handover" "this" {
  environment           = aws_batch_compute_environment.this.arn
  queues                = [var.queue_name] # not the queue's attribute, which would make a cycle
  canary_job_definition = var.canary_job_definition
  replaces              = var.replaces
  retry                 = var.retry
}

resource "aws_batch_job_queue" "this" {
  name     = var.queue_name
  state    = "ENABLED"
  priority = 1

  compute_environment_order {
    order               = 1
    compute_environment = rollcall_batch_handover.this.environment
  }
}
