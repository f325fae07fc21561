# A container-image function that follows a tag. Each plan shows the digest that
# the tag names now, and the apply ships that very digest.

locals {
  settings = { memory_size = var.memory_size }
}

resource "aws_iam_role" "this" {
  name_prefix = "${var.name}-"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_lambda_function" "this" {
  function_name = var.name
  role          = aws_iam_role.this.arn
  package_type  = "Image"
  memory_size   = local.settings.memory_size
  image_uri     = coalesce(var.first_image, var.image)

  lifecycle {
    ignore_changes = [image_uri] # it counts only when the function is created
  }
}

resource "aws_lambda_alias" "live" {
  name             = "live"
  function_name    = aws_lambda_function.this.function_name
  function_version = "$LATEST"

  lifecycle {
    ignore_changes = [function_version, routing_config]
  }
}

resource "rollcall_lambda_release" "live" {
  function = aws_lambda_function.this.function_name
  alias    = aws_lambda_alias.live.name
  image    = var.image
  retry    = var.retry
  triggers = local.settings # so that the apply which changes them also publishes them
}
