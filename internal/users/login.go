package users

import (
	"context"
	"fmt"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// LoginURL is where a browser signs in. The page adds its redirect_uri, its state and its PKCE challenge.
func (i *Issuer) LoginURL() string { return i.publicClient("").AuthCodeURL("") }

// Exchange trades an authorization code for an ID token, or fails with [ErrBadToken].
func (i *Issuer) Exchange(ctx context.Context, code, verifier, redirect string) (string, error) {
	ctx = oidc.ClientContext(ctx, i.client)
	tokens, err := i.publicClient(redirect).Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return "", fmt.Errorf("%w: the issuer gave none: %w", ErrBadToken, err)
	}
	token, _ := tokens.Extra("id_token").(string)
	if _, err := i.Open(ctx, token); err != nil {
		return "", err
	}
	return token, nil
}

// publicClient has no secret. It asks for groups only if the issuer lists that scope, since some refuse an unknown one.
func (i *Issuer) publicClient(redirect string) *oauth2.Config {
	client := &oauth2.Config{
		ClientID: i.config.Audience, Endpoint: i.provider.Endpoint(), RedirectURL: redirect,
		Scopes: []string{oidc.ScopeOpenID},
	}
	client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	_ = i.provider.Claims(&offered) // an issuer need not list any
	for _, scope := range []string{"profile", "groups"} {
		if slices.Contains(offered.Scopes, scope) {
			client.Scopes = append(client.Scopes, scope)
		}
	}
	return client
}
