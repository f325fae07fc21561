# A function whose code is released by rollcall, and whose settings are Terraform's.
#
# The bucket and the pointer must exist before the first plan, so the first time:
#
#   rollcall lambda release --function thumbs --source ./build --bucket BUCKET \
#     --parameter /rollcall/thumbs/artifact --pointer-only
#   terraform apply
#   rollcall lambda publish --function thumbs --alias live
#
# After that, `lambda release --alias live` ships code, and `terraform apply`
# followed by `lambda publish` ships settings.

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.51"
    }
  }
}

variable "name" {
  description = "The function's name."
  type        = string
  default     = "thumbs"
}

variable "memory_size" {
  description = "Its memory in MiB, as an example of a setting."
  type        = number
  default     = 128
}

data "aws_ssm_parameter" "code" {
  name = "/rollcall/${var.name}/artifact"
}

locals {
  # insecure_value, so that the key shows in plans.
  code = jsondecode(data.aws_ssm_parameter.code.insecure_value)
}

resource "aws_iam_role" "this" {
  name_prefix = "${var.name}-"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

# It has no `publish` and no `source_code_hash`. The second would upload the key
# that the state remembers, which is the first release's.
resource "aws_lambda_function" "this" {
  function_name = var.name
  role          = aws_iam_role.this.arn
  runtime       = "python3.12"
  handler       = "main.handle"
  memory_size   = var.memory_size
  s3_bucket     = local.code.bucket
  s3_key        = local.code.key

  # The pointer counts only when the function is created. Remove this block to
  # have Terraform do the deploying, with `lambda release --pointer-only`.
  lifecycle {
    ignore_changes = [s3_bucket, s3_key, s3_object_version]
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
