"""Salesforce: the REST API, with sObject Collections."""
