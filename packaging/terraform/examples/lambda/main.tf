# A function whose every zip is kept. One apply makes it, ships new code, or publishes
# new settings. To go back, set label to an earlier one.

locals {
  settings = { runtime = "python3.12", handler = "main.handle", memory_size = var.memory_size }
}

resource "rollcall_lambda_artifact" "this" {
  bucket   = var.bucket
  function = var.name
  source   = var.source_dir
  label    = var.label
}

resource "aws_iam_role" "this" {
  name_prefix = "${var.name}-"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

# It has no `publish` and no `source_code_hash`, since rollcall ships the code.
resource "aws_lambda_function" "this" {
  function_name = var.name
  role          = aws_iam_role.this.arn
  runtime       = local.settings.runtime
  handler       = local.settings.handler
  memory_size   = local.settings.memory_size
  s3_bucket     = rollcall_lambda_artifact.this.bucket
  s3_key        = rollcall_lambda_artifact.this.key

  lifecycle {
    ignore_changes = [s3_bucket, s3_key, s3_object_version] # they count only when it is created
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
  bucket   = rollcall_lambda_artifact.this.bucket
  key      = rollcall_lambda_artifact.this.key
  retry    = var.retry
  triggers = local.settings # so that the apply which changes them also publishes them
}
