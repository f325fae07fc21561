# One queue that tries Spot first, and then On-Demand. Each environment has a
# handover of its own, so either can be replaced while the other stays.

locals {
  order = { SPOT = 1, EC2 = 2 }
}

resource "aws_batch_compute_environment" "this" {
  for_each = local.order

  # A new name makes Terraform create a new environment, and not update this one.
  name_prefix = "${lower(each.key)}-${substr(sha1(jsonencode([var.ami_ids[each.key], var.instances])), 0, 8)}-"
  type        = "MANAGED"

  compute_resources {
    type                = each.key
    allocation_strategy = each.key == "SPOT" ? "SPOT_CAPACITY_OPTIMIZED" : "BEST_FIT_PROGRESSIVE"
    instance_type       = var.instances.types
    instance_role       = var.instances.profile_arn
    subnets             = var.instances.subnet_ids
    security_group_ids  = var.instances.security_group_ids
    max_vcpus           = 64

    ec2_configuration {
      image_type        = "ECS_AL2023"
      image_id_override = var.ami_ids[each.key]
    }
  }

  lifecycle {
    create_before_destroy = true
  }
}

resource "rollcall_batch_handover" "this" {
  for_each    = local.order
  environment = aws_batch_compute_environment.this[each.key].arn
  queues      = [var.queue_name]
}

resource "aws_batch_job_queue" "this" {
  name     = var.queue_name
  state    = "ENABLED"
  priority = 1

  dynamic "compute_environment_order" {
    for_each = ["SPOT", "EC2"]
    content {
      order               = local.order[compute_environment_order.value]
      compute_environment = rollcall_batch_handover.this[compute_environment_order.value].environment
    }
  }
}
