package api

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

type iamKey struct{}

type iamIdentity struct{ account, userARN string }

// WithIAM records who API Gateway says signed a request. It travels in the context, where no header can put it.
func WithIAM(ctx context.Context, accountID, userARN string) context.Context {
	return context.WithValue(ctx, iamKey{}, iamIdentity{accountID, userARN})
}

// IAM names the principal that WithIAM recorded: iam:ACCOUNT:role/NAME, iam:ACCOUNT:user/NAME,
// iam:ACCOUNT:federated-user/NAME or iam:ACCOUNT:root.
type IAM struct{}

// Caller leaves out a role's session name, which changes between retries, and a path, which the ARN
// of an assumed role lacks. A name is unique in its account without one.
func (IAM) Caller(r *http.Request) (string, error) {
	id, _ := r.Context().Value(iamKey{}).(iamIdentity)
	signer, err := arn.Parse(id.userARN)
	if err != nil || signer.AccountID == "" || (id.account != "" && id.account != signer.AccountID) {
		return "", fmt.Errorf("%w: the request has no IAM identity", ErrUnauthenticated)
	}
	var principal string
	path := strings.Split(signer.Resource, "/")
	switch kind, name := signer.Service+":"+path[0], path[len(path)-1]; {
	case name == "":
	case kind == "iam:root" && len(path) == 1:
		principal = "root"
	case kind == "sts:assumed-role" && len(path) >= 3:
		principal = "role/" + path[len(path)-2]
	case (kind == "iam:user" || kind == "iam:role" || kind == "sts:federated-user") && len(path) >= 2:
		principal = path[0] + "/" + name
	}
	if principal == "" {
		return "", fmt.Errorf("%w: the IAM identity is not a role, a user or root", ErrUnauthenticated)
	}
	return derived(KindIAM, signer.AccountID+":"+principal), nil
}

// Scheme implements Authenticator.
func (IAM) Scheme() Scheme { return Scheme{Kind: KindIAM} }
