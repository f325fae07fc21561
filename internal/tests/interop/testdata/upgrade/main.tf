# Only what every release of the provider understands, on the sandbox's samples.

variable "source_dir" {
  type = string
}

variable "label" {
  type = string
}

variable "environment" {
  type = string
}

resource "rollcall_ecs_deployment" "worker" {
  cluster         = "prod"
  service         = "worker"
  task_definition = "worker:1"
  triggers        = { edition = "1" }
}

resource "rollcall_lambda_artifact" "thumbs" {
  bucket   = "artifacts"
  function = "thumbs"
  source   = var.source_dir
  label    = var.label
}

resource "rollcall_lambda_release" "live" {
  function = "thumbs"
  alias    = "live"
  bucket   = rollcall_lambda_artifact.thumbs.bucket
  key      = rollcall_lambda_artifact.thumbs.key
  triggers = { edition = "1" }
}

resource "rollcall_batch_handover" "jobs" {
  environment = var.environment
  queues      = ["jobs"]
  replaces    = "crunch"
}
