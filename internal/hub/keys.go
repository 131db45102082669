package hub

import (
	"errors"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

// identity is a NATS key and the signed claims about it.
type identity struct {
	Public string `json:"public"`
	Seed   string `json:"seed"`
	JWT    string `json:"jwt"`
}

func newIdentity(kind nkeys.PrefixByte) (identity, error) {
	pair, err := nkeys.CreatePair(kind)
	if err != nil {
		return identity{}, err
	}
	public, publicErr := pair.PublicKey()
	seed, err := pair.Seed()
	return identity{Public: public, Seed: string(seed)}, errors.Join(publicErr, err)
}

func (i identity) sign(claims jwt.Claims) (string, error) {
	pair, err := nkeys.FromSeed([]byte(i.Seed))
	if err != nil {
		return "", err
	}
	return claims.Encode(pair)
}

// user makes a credential of this account.
func (i identity) user(name string, limits jwt.UserPermissionLimits) (identity, error) {
	user, err := newIdentity(nkeys.PrefixByteUser)
	if err != nil {
		return user, err
	}
	claims := jwt.NewUserClaims(user.Public)
	claims.Name, claims.Permissions, claims.AllowedConnectionTypes = name, limits.Permissions, limits.AllowedConnectionTypes
	user.JWT, err = i.sign(claims)
	return user, err
}

// keys are the hub's secrets. Its nodes get only the certificate, and claims that the operator signed.
type keys struct {
	Operator  identity    `json:"operator"`
	System    identity    `json:"system"`
	Fleet     identity    `json:"fleet"`
	Authority certificate `json:"authority"`
}

func newKeys() (k keys, err error) {
	var failures [7]error
	k.Operator, failures[0] = newIdentity(nkeys.PrefixByteOperator)
	k.System, failures[1] = newIdentity(nkeys.PrefixByteAccount)
	k.Fleet, failures[2] = newIdentity(nkeys.PrefixByteAccount)
	k.Authority, failures[3] = newAuthority()
	if err := errors.Join(failures[:]...); err != nil {
		return k, err
	}
	operator, system, fleet := jwt.NewOperatorClaims(k.Operator.Public), jwt.NewAccountClaims(k.System.Public), jwt.NewAccountClaims(k.Fleet.Public)
	operator.Name, operator.SystemAccount, system.Name, fleet.Name = "oats", k.System.Public, "SYS", "FLEET"
	fleet.Limits.DiskStorage, fleet.Limits.Streams = jwt.NoLimit, jwt.NoLimit
	k.Operator.JWT, failures[4] = k.Operator.sign(operator)
	k.System.JWT, failures[5] = k.Operator.sign(system)
	k.Fleet.JWT, failures[6] = k.Operator.sign(fleet)
	return k, errors.Join(failures[:]...)
}

// revoke adds a host's key to those that the fleet's account refuses.
func (k *keys) revoke(public string) error {
	claims, err := jwt.DecodeAccountClaims(k.Fleet.JWT)
	if err != nil {
		return err
	}
	// Nodes keep the later of two versions, and time is counted in seconds.
	time.Sleep(min(time.Until(time.Unix(claims.IssuedAt+1, 0)), time.Second))
	claims.RevokeAt(public, time.Now().AddDate(100, 0, 0))
	k.Fleet.JWT, err = k.Operator.sign(claims)
	return err
}
