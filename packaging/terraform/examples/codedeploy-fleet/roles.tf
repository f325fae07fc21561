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
  policy_arn = "arn:${data.aws_partition.this.partition}:iam::aws:policy/service-role/AWSCodeDeployRole"
}

# What the CodeDeploy agent reads: revisions, and its own installer.
resource "aws_iam_role_policy" "agent" {
  name_prefix = "agent-"
  role        = aws_iam_role.this["host"].name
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
