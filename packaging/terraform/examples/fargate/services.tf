resource "aws_cloudwatch_log_group" "this" {
  for_each          = local.services
  name              = "/ecs/${var.name}-${each.key}"
  retention_in_days = 30
}

# Do not set track_latest: Terraform would take rollcall's pinned copy for drift.
resource "aws_ecs_task_definition" "this" {
  for_each                 = local.services
  family                   = "${var.name}-${each.key}"
  requires_compatibilities = ["FARGATE"]
  network_mode             = "awsvpc"
  cpu                      = 256
  memory                   = 512
  execution_role_arn       = var.execution_role_arn
  skip_destroy             = true # a rollback needs the old revision

  container_definitions = jsonencode([{
    name      = each.value.container
    image     = var.image
    essential = true
    logConfiguration = {
      logDriver = "awslogs"
      options = {
        awslogs-group         = aws_cloudwatch_log_group.this[each.key].name
        awslogs-region        = var.region
        awslogs-stream-prefix = "ecs"
      }
    }
  }])
}

resource "aws_ecs_service" "this" {
  for_each        = local.services
  name            = "${var.name}-${each.key}"
  cluster         = var.cluster
  task_definition = aws_ecs_task_definition.this[each.key].arn
  desired_count   = 1

  capacity_provider_strategy {
    capacity_provider = each.value.capacity
    weight            = 1
  }
  network_configuration {
    subnets          = var.network.subnet_ids
    security_groups  = var.network.security_group_ids
    assign_public_ip = var.network.public_ip
  }
  lifecycle {
    ignore_changes = [task_definition] # rollcall deploys it
  }
}
