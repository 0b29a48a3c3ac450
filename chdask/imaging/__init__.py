"""From full-disk images to full-Sun maps: `project` each `Disk`, then `merge` the views."""
