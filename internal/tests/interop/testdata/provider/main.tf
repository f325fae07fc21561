variable "account" {
  type = string
}

provider "rollcall" {
  allowed_account_ids = [var.account]

  assume_role {
    role_arn = "arn:aws:iam::111111111111:role/deploy"
  }
}

resource "rollcall_lambda_artifact" "this" {
  bucket   = "artifacts"
  function = "thumbs"
  source   = "${path.module}/main.tf"
}
