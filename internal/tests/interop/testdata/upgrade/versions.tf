terraform {
  required_providers {
    rollcall = {
      source = "terraform.local/rollcall/rollcall"
    }
  }
}
