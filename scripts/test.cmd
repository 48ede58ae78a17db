@echo off
rem Install, then lint, type-check and test: scripts\test.cmd [quick]
setlocal
if defined PYTHON goto start
set PYTHON=python
py -3 -c "" >nul 2>nul && set PYTHON=py
:start
"%PYTHON%" "%~dp0test.py" %*
exit /b %errorlevel%
