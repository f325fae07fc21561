module "base" {
  source = "../base"

  name       = local.name
  subnet_ids = var.subnet_ids
  served_by  = "tasks"
  managed_policies = {
    codedeploy = "AWSCodeDeployRoleForECS"
    host       = "service-role/AmazonEC2ContainerServiceforEC2Role"
  }
}

resource "aws_lb_target_group" "this" {
  for_each = toset(["blue", "green"])

  name                 = "${local.name}-${each.key}"
  vpc_id               = module.base.vpc_id
  target_type          = "ip"
  protocol             = "HTTP"
  port                 = 80
  deregistration_delay = 30

  # Each deployment waits for this check.
  health_check {
    interval          = 10
    timeout           = 5
    healthy_threshold = 2
  }
}

resource "aws_lb_listener" "this" {
  load_balancer_arn = module.base.balancer.arn
  port              = 80

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.this["blue"].arn
  }

  lifecycle {
    ignore_changes = [default_action] # CodeDeploy swaps the target groups
  }
}
