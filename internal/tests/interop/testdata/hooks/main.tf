# A group with no hook, to which a test adds what the docs give.

variable "generation" {
  type    = number
  default = 1
}

resource "aws_iam_role" "host" {
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

module "fleet" {
  source        = "../../../../../packaging/terraform/fleet"
  package       = { url = "s3://artifacts/rollcall.rpm", sha256 = sha256("") }
  role_name     = aws_iam_role.host.name
  scaling_group = "web-*"
  ready         = { check = "true" }
}

resource "aws_launch_template" "this" {
  image_id      = "ami-12c6146b"
  instance_type = "t3.small"
}

resource "aws_autoscaling_group" "this" {
  name               = "web-${var.generation}"
  min_size           = 0
  max_size           = 2
  availability_zones = ["us-east-1a"]

  launch_template {
    id = aws_launch_template.this.id
  }
  # inside the group
}

# beside the group
