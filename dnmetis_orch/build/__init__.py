"""From a case's model to the file that runs: conversion, its cache, and export."""
