name: reviewer
description: Reviews one commit with fresh eyes, and changes nothing
work: attached
