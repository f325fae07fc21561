# What all the fleets of a region share. Keep it in a state of its own, so that
# destroying a fleet never meets the table's deletion protection.

resource "aws_dynamodb_table" "this" {
  name                        = var.name
  billing_mode                = "PAY_PER_REQUEST"
  hash_key                    = "pk"
  range_key                   = "sk"
  deletion_protection_enabled = var.deletion_protection
  tags                        = var.tags

  attribute {
    name = "pk"
    type = "S"
  }
  attribute {
    name = "sk"
    type = "S"
  }
  ttl {
    attribute_name = "expires"
    enabled        = true
  }
}

# The key holds the checksum, so a URL never comes to mean other bytes.
resource "aws_s3_object" "package" {
  for_each = var.packages

  bucket = var.bucket
  key    = "rollcall/${filesha256(each.value)}/${basename(each.value)}"
  source = each.value
  tags   = var.tags
}
