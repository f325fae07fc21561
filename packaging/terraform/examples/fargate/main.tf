# One image in three Fargate services. A push goes to staging, then to production, and then to
# production's worker. Each database is migrated first, and a failure stops all that comes after it.

provider "aws" {
  region = var.region
}

provider "rollcall" {
  region = var.region
}

locals {
  services = {
    staging = { capacity = "FARGATE_SPOT", container = "web" }
    web     = { capacity = "FARGATE", container = "web" }
    worker  = { capacity = "FARGATE_SPOT", container = "worker" }
  }
}

resource "rollcall_ecs_deployment" "staging" {
  cluster         = var.cluster
  service         = aws_ecs_service.this["staging"].name
  task_definition = aws_ecs_task_definition.this["staging"].arn

  pre_deploy {
    command = var.migrate
  }
}

resource "rollcall_ecs_deployment" "web" {
  cluster         = var.cluster
  service         = aws_ecs_service.this["web"].name
  task_definition = aws_ecs_task_definition.this["web"].arn
  images          = rollcall_ecs_deployment.staging.digests # only what has served in staging

  pre_deploy {
    command = var.migrate
  }
}

resource "rollcall_ecs_deployment" "worker" {
  cluster         = var.cluster
  service         = aws_ecs_service.this["worker"].name
  task_definition = aws_ecs_task_definition.this["worker"].arn
  images          = { worker = rollcall_ecs_deployment.web.digests["web"] } # after the migration, too
}

# A schedule must name the revision that serves. A family alone names its newest, which may never have been proven.
resource "aws_scheduler_schedule" "nightly" {
  count               = var.schedule_role_arn == null ? 0 : 1
  name                = "${var.name}-nightly"
  schedule_expression = "cron(0 3 * * ? *)"

  flexible_time_window {
    mode = "OFF"
  }
  target {
    arn      = "arn:${local.partition}:ecs:${var.region}:${local.account}:cluster/${var.cluster}"
    role_arn = var.schedule_role_arn
    input    = jsonencode({ containerOverrides = [{ name = "worker", command = ["bin/nightly"] }] })

    ecs_parameters {
      task_definition_arn = rollcall_ecs_deployment.worker.running_task_definition
      launch_type         = "FARGATE"

      network_configuration {
        subnets          = var.network.subnet_ids
        security_groups  = var.network.security_group_ids
        assign_public_ip = var.network.public_ip
      }
    }
  }
}

locals {
  partition = split(":", var.execution_role_arn)[1]
  account   = split(":", var.execution_role_arn)[4]
}
