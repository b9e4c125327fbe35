package task

import "time"

// This file is the one rule for sending a request again after an attempt whose outcome is unknown. An agent's
// effects, pkg/once and pkg/client all follow it.

// ResendUntil returns the time until which a request that was first sent at first may be sent again under the same
// key, to a service that remembers keys for keyTTL. A repeat must also give up by then. The last tenth of keyTTL is
// left for clocks that differ and for requests that are still on their way.
//
// A keyTTL of zero says that the service does not deduplicate. The result is then zero: never.
func ResendUntil(first Time, keyTTL time.Duration) Time {
	if first == 0 || keyTTL <= 0 {
		return 0
	}
	return first.Add(keyTTL - keyTTL/10)
}

// RefusalSettles reports whether a service's refusal says that the work has not happened and never will.
//
// A refusal speaks only for its own request. If an earlier attempt has no known outcome, that one may have done
// the work, unless the refusal is the answer that the service has stored for the key, as a card decline is.
func RefusalSettles(earlierUnknown, storedAnswer bool) bool { return !earlierUnknown || storedAnswer }
