# An ECS service with one task on each host. Terraform registers revisions and
# launch template versions, and rollcall rolls them out onto fresh hosts.

provider "aws" {
  region = var.region
}

provider "rollcall" {
  region = var.region
  table  = var.table
}

locals {
  name  = var.name
  hosts = "${local.name}-hosts"
}

# Do not set track_latest: Terraform would take rollcall's copy for drift.
resource "aws_ecs_task_definition" "this" {
  family                   = local.name
  network_mode             = "awsvpc"
  requires_compatibilities = ["EC2"]
  skip_destroy             = true # a rollback needs the old revision
  container_definitions = jsonencode([{
    name         = local.name
    image        = var.image
    essential    = true
    cpu          = 1536
    memory       = 1536
    portMappings = [{ containerPort = 80 }]
  }])
}

resource "aws_ecs_service" "this" {
  name            = local.name
  cluster         = aws_ecs_cluster.this.arn
  task_definition = aws_ecs_task_definition.this.arn
  desired_count   = var.size
  launch_type     = "EC2"

  deployment_controller {
    type = "CODE_DEPLOY"
  }
  network_configuration {
    subnets         = var.subnet_ids
    security_groups = [module.base.security_groups.tasks]
  }
  load_balancer {
    target_group_arn = aws_lb_target_group.this["blue"].arn
    container_name   = local.name
    container_port   = 80
  }
  lifecycle {
    ignore_changes = [task_definition, load_balancer] # deployments change these
  }

  # On destroy the service goes first, which leaves the hosts nothing to drain.
  depends_on = [rollcall_fleet_gate.this, aws_lb_listener.this]
}

resource "aws_codedeploy_app" "this" {
  name             = local.name
  compute_platform = "ECS"
}

resource "aws_codedeploy_deployment_group" "this" {
  app_name               = aws_codedeploy_app.this.name
  deployment_group_name  = local.name
  service_role_arn       = module.base.codedeploy_role_arn
  deployment_config_name = "CodeDeployDefault.ECSAllAtOnce"

  ecs_service {
    cluster_name = aws_ecs_cluster.this.name
    service_name = aws_ecs_service.this.name
  }
  deployment_style {
    deployment_type   = "BLUE_GREEN"
    deployment_option = "WITH_TRAFFIC_CONTROL"
  }
  blue_green_deployment_config {
    deployment_ready_option {
      action_on_timeout = "CONTINUE_DEPLOYMENT"
    }
    terminate_blue_instances_on_deployment_success {
      action                           = "TERMINATE"
      termination_wait_time_in_minutes = 5
    }
  }
  load_balancer_info {
    target_group_pair_info {
      prod_traffic_route {
        listener_arns = [aws_lb_listener.this.arn]
      }
      target_group {
        name = aws_lb_target_group.this["blue"].name
      }
      target_group {
        name = aws_lb_target_group.this["green"].name
      }
    }
  }
}

# On the first apply this finds nothing to replace.
resource "rollcall_ecs_deployment" "this" {
  cluster         = aws_ecs_cluster.this.name
  service         = aws_ecs_service.this.name
  task_definition = aws_ecs_task_definition.this.arn
  retry           = var.retry

  fresh_hosts {
    # From the group, so that the group is updated first.
    launch_template_version = aws_autoscaling_group.this.launch_template[0].version
  }
  depends_on = [aws_codedeploy_deployment_group.this]
}
