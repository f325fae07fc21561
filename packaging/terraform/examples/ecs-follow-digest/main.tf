# `terraform apply` redeploys when the tag names another digest, and only then.
# Terraform does the deploying here: use rollcall only to look, with `ecs drift`.

provider "aws" {
  region = var.region
}

data "aws_ecr_image" "app" {
  repository_name = var.repository
  image_tag       = var.tag
}

locals {
  # The digest decides what runs. The tag stays so that `rollcall ecs drift` can follow it.
  image = replace(data.aws_ecr_image.app.image_uri, "@", ":${var.tag}@")
}

resource "aws_ecs_task_definition" "app" {
  family = var.name

  # Keep a replaced revision registered, so that a deployment can go back to it.
  skip_destroy = true

  container_definitions = jsonencode([{
    name      = var.name
    image     = local.image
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
}
