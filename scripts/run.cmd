@echo off
rem Install, download what is needed, train and evaluate: scripts\run.cmd [PRESET or FILE]
setlocal
if defined PYTHON goto start
set PYTHON=python
py -3 -c "" >nul 2>nul && set PYTHON=py
:start
"%PYTHON%" "%~dp0run.py" %*
exit /b %errorlevel%
