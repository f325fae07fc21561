# Terraform owns the service, rollcall owns its image, and neither undoes the other.
#
# Seed the pointer once, before the first plan:
#
#   aws ssm put-parameter --name /rollcall/app/image --type String --value REPOSITORY:TAG
#
# Then release with:
#
#   rollcall ecs deploy --cluster CLUSTER --service app --parameter /rollcall/app/image

provider "aws" {
  region = var.region
}

# Read, never managed: a resource would write its own value back.
data "aws_ssm_parameter" "image" {
  name = var.parameter
}

# Give each service a family of its own, or one's release becomes the other's latest.
resource "aws_ecs_task_definition" "app" {
  family = var.name
  tags   = { Service = var.name }

  # Compare the code with the family's latest revision, which may be rollcall's.
  track_latest = true
  # Keep a replaced revision registered, so that a deployment can go back to it.
  skip_destroy = true

  container_definitions = jsonencode([{
    name      = var.name
    image     = data.aws_ssm_parameter.image.insecure_value
    memory    = var.memory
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
