"""Other people's formats: conversion to and from them, and the OWASP checklist."""
