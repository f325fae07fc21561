# rollcalld's settings. `rollcalld --help` lists them all.
# After a change: systemctl restart rollcalld

# table = "rollcall"

# codedeploy {
#   application = "shop"
#   group       = "web"
# }
