package alarm

import (
	"context"
	"time"
)

func systemWait(context.Context, time.Time) bool { return false }
