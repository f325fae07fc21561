# One apply makes the table, builds a source, and stores its zip.

variable "code" {
  type = string
}

module "table" {
  source = "../../../../../packaging/terraform/table"
}

provider "rollcall" {
  table = module.table.name
}

resource "terraform_data" "build" {
  input            = "build"
  triggers_replace = var.code

  provisioner "local-exec" {
    command = "mkdir -p build && echo ${var.code} >build/main.py"
  }
}

resource "rollcall_lambda_artifact" "this" {
  bucket   = "artifacts"
  function = "thumbs"
  source   = terraform_data.build.output
}

output "key" {
  value = rollcall_lambda_artifact.this.key
}
