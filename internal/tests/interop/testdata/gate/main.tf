# The CodeDeploy example's graph. The group and the deployment group are stand-ins,
# because their real counterparts live in the sandbox, where the test makes them.

variable "group" {
  type = string
}

variable "program" {
  type = string
}

module "fleet" {
  source        = "../../../../../packaging/terraform/fleet"
  package       = { url = "s3://artifacts/rollcall.rpm", sha256 = sha256("") }
  role_name     = aws_iam_role.host.name
  scaling_group = "web-*"
  codedeploy    = { application = "shop", group = "web" }
}

resource "aws_iam_role" "host" {
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "terraform_data" "group" {
  input            = { name = var.group, user_data = sha256(module.fleet.user_data) }
  triggers_replace = [var.group]

  lifecycle {
    create_before_destroy = true
  }
}

resource "terraform_data" "deployment_group" {
  input = terraform_data.group.output.name
}

module "gate" {
  source        = "../../../../../packaging/terraform/gate"
  region        = "us-east-1"
  scaling_group = terraform_data.group.output.name
  program       = var.program
  timeout       = "5s"
  depends_on    = [terraform_data.deployment_group]
}
