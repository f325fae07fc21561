module "base" {
  source = "../base"

  name             = local.name
  subnet_ids       = var.subnet_ids
  managed_policies = { codedeploy = "service-role/AWSCodeDeployRole" }
}

resource "aws_lb_target_group" "this" {
  name                 = local.name
  vpc_id               = module.base.vpc_id
  protocol             = "HTTP"
  port                 = 80
  deregistration_delay = 30

  # Each install waits for this check. With the defaults, that takes three minutes.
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
    target_group_arn = aws_lb_target_group.this.arn
  }
}

data "aws_partition" "this" {}

# What the CodeDeploy agent reads: revisions, and its own installer.
resource "aws_iam_role_policy" "agent" {
  name_prefix = "agent-"
  role        = module.base.host_role.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect = "Allow"
      Action = ["s3:GetObject", "s3:GetObjectVersion"]
      Resource = [
        "arn:${data.aws_partition.this.partition}:s3:::${var.revision_bucket}/${local.application}/*",
        "arn:${data.aws_partition.this.partition}:s3:::aws-codedeploy-${var.region}/*",
      ]
    }]
  })
}
