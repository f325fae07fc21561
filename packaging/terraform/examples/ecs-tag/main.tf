# A service that follows an image tag. After a push, the plan shows the old digest
# and the new, and the apply deploys the one that was shown.

provider "aws" {
  region = var.region
}

provider "rollcall" {
  region = var.region
}

data "aws_ecr_repository" "app" {
  name = var.repository
}

# Do not set track_latest: Terraform would take rollcall's pinned copy for drift.
resource "aws_ecs_task_definition" "app" {
  family       = var.name
  skip_destroy = true # a rollback needs the old revision

  container_definitions = jsonencode([{
    name      = var.name
    image     = "${data.aws_ecr_repository.app.repository_url}:${var.tag}"
    memory    = 256
    essential = true
  }])
}

resource "aws_ecs_service" "app" {
  name            = var.name
  cluster         = var.cluster
  task_definition = aws_ecs_task_definition.app.arn
  launch_type     = "EC2"
  desired_count   = 1

  deployment_circuit_breaker {
    enable   = true
    rollback = true
  }
  lifecycle {
    ignore_changes = [task_definition] # rollcall deploys it
  }
}

resource "rollcall_ecs_deployment" "app" {
  cluster         = var.cluster
  service         = aws_ecs_service.app.name
  task_definition = aws_ecs_task_definition.app.arn
  bake            = var.bake
  alarms          = var.alarms
  retry           = var.retry
}
