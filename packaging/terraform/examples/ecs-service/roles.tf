data "aws_partition" "this" {}

resource "aws_iam_role" "this" {
  for_each = { host = "ec2", codedeploy = "codedeploy" }

  name_prefix = "${local.name}-${each.key}-"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "${each.value}.amazonaws.com" } }]
  })
}

resource "aws_iam_instance_profile" "host" {
  name_prefix = "${local.name}-"
  role        = aws_iam_role.this["host"].name
}

resource "aws_iam_role_policy_attachment" "codedeploy" {
  role       = aws_iam_role.this["codedeploy"].name
  policy_arn = "arn:${data.aws_partition.this.partition}:iam::aws:policy/AWSCodeDeployRoleForECS"
}

resource "aws_iam_role_policy_attachment" "agent" {
  role       = aws_iam_role.this["host"].name
  policy_arn = "arn:${data.aws_partition.this.partition}:iam::aws:policy/service-role/AmazonEC2ContainerServiceforEC2Role"
}
